# The `table` example learns a raw, real file with no options, and refuses a broken one.
table=target/release/examples/table
penguins=../shared/tables/penguins_raw.csv
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for fold in 0 1 2 3 4; do
    awk -v fold=$fold 'NR == 1 || NR % 5 != fold' "$penguins" >"$scratch/seen.csv"
    awk -v fold=$fold 'NR == 1 || NR % 5 == fold' "$penguins" >"$scratch/unseen.csv"
    "$table" fit "$scratch/seen.csv" --model "$scratch/model" --target Species >"$scratch/report"
    "$table" predict "$scratch/unseen.csv" --model "$scratch/model" >>"$scratch/answers"
    tail -n +2 "$scratch/unseen.csv" | cut -d, -f3 >>"$scratch/truths"
done
paste "$scratch/answers" "$scratch/truths" |
    awk -F '\t' '{ right += $1 == $2 } END { print right " of " NR " held-out penguins are right"; exit !(NR == 344 && right >= 0.97 * NR) }'
grep -q 'Individual ID .*identifier' "$scratch/report"
grep -q 'Date Egg .*date' "$scratch/report"

"$table" predict "$penguins" --model "$scratch/model" --probabilities |
    awk -F, 'NR > 1 && (NF != 3 || ($1 + $2 + $3 - 1) ^ 2 > 1e-10) { wrong = 1 } END { exit wrong || NR != 345 }'
"$table" score "$scratch/unseen.csv" --model "$scratch/model" | grep 'recall .* for "Gentoo'

status=0
sed '9s/$/,extra/' "$penguins" >"$scratch/ragged.csv"
"$table" predict "$scratch/ragged.csv" --model "$scratch/model" 2>"$scratch/error" || status=$?
[ $status = 1 ]
grep -q 'line 9 is ragged' "$scratch/error"

python3 ../shared/tables/messy.py "$table"
