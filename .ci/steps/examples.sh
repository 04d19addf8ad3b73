# The examples print what their documentation promises.
. .ci/tools.sh
need_packages dataset-fashion-mnist
examples=target/release/examples

# ends_with OPERATOR LIMIT COMMAND...: compares the number that ends the command's output with LIMIT.
ends_with() {
    "${@:3}" 2>/dev/null | tail -n 1 | awk "{ print; found = \$NF $1 $2 } END { exit !found }"
}
at_least() { ends_with '>=' "$@"; }
at_most() { ends_with '<=' "$@"; }

printed=$("$examples/worked_example")
for value in 1.48 0.82 -1.02 0.9032; do
    grep -qF -e "$value" <<<"$printed"
done
for seed in 0 1 2 3 4; do
    at_least 0.975 "$examples/digits" "$seed"
    at_least 475 "$examples/cartpole" "$seed"
done
at_least 0.93 "$examples/two_heads"
at_least -200 "$examples/sac"
at_least 0.99 "$examples/custom_parts"
# PCA with as many components reaches 0.157.
at_most 0.125 "$examples/autoencoder"
at_least 0.90 "$examples/fashion_mnist" /usr/share/datasets/fashion-mnist
