# Levenberg-Marquardt reaches the errors that docs/performance.md promises.
examples=target/release/examples

# at_most LIMIT COMMAND...: the command's output ends with a number that is no higher than LIMIT.
at_most() {
    "${@:2}" 2>/dev/null | tail -n 1 |
        awk -v limit="$1" '{ print; found = $NF ~ /^[0-9]/ && $NF + 0 <= limit + 0 } END { exit !found }'
}

at_most 1e-9 "$examples/surrogate"
at_most 1e-4 "$examples/burgers"
at_most 2.0 "$examples/fit_numbers" ../shared/tables/airfoil_self_noise.dat
