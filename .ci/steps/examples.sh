# The examples print what their documentation promises.
. .ci/tools.sh
need_packages dataset-fashion-mnist
examples=target/release/examples

# at_least LIMIT COMMAND...: the number that ends the command's output is no lower than LIMIT.
at_least() {
    "${@:2}" 2>/dev/null | tail -n 1 | awk -v limit="$1" '{ print; found = $NF >= limit } END { exit !found }'
}

printed=$("$examples/worked_example")
for value in 1.48 0.82 -1.02 0.9032; do
    grep -qF -e "$value" <<<"$printed"
done
for seed in 0 1 2 3 4; do
    at_least 0.975 "$examples/digits" "$seed"
done
at_least 0.90 "$examples/fashion_mnist" /usr/share/datasets/fashion-mnist
