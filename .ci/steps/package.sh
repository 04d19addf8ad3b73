# A new project outside the checkout can use the packaged crate, and a git URL.
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR=$checkout/target/package-user

cargo package -q --no-verify --allow-dirty
tar -xzf "$CARGO_TARGET_DIR"/package/perceptra-*.crate -C "$scratch"
package=$(echo "$scratch"/perceptra-*)

cargo new -q --vcs none "$scratch/user"
cd "$scratch/user"
mkdir examples
cp -r "$package"/examples/{digits.rs,worked_example.rs,support,data} examples
awk '/^```/ { if (inside) exit; inside = /^```rust/; next } inside' "$package/README.md" >src/main.rs
awk '/^```/ { if (inside) exit; inside = /^```toml/; next } inside' "$package/README.md" >>Cargo.toml

try() {
    cargo add -q perceptra "$@"
    cargo run -q
    cargo run -q --example worked_example | grep -F -e -1.02 >/dev/null
    cargo run -q --example digits 2>/dev/null | awk '{ print; found = $NF >= 0.975 } END { exit !found }'
    cargo remove -q perceptra
}

try --path "$package"
try --git "file://$checkout" --rev "$(git -C "$checkout" rev-parse HEAD)"
