# Two and three MPI processes on unequal shards match one process, and one that fails ends them all.
. .ci/tools.sh
need_packages libopenmpi-dev openmpi-bin libclang-dev
export CARGO_TARGET_DIR=$PWD/target/mpi
cp Cargo.lock targets/mpi
cd targets/mpi
cargo fmt --check
cargo build -q

# Any user, more processes than cores, and nothing but shared memory and loopback.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
options=(--oversubscribe --bind-to none --mca mpi_yield_when_idle 1
    --mca plm isolated --mca oob_tcp_if_include lo
    --mca pml ob1 --mca btl self,vader --mca btl_vader_single_copy_mechanism none)

# One case panics on purpose.
export RUST_BACKTRACE=0

# Each process checks its own outcome and prints a line, so none was ended by mpirun.
for processes in 2 3; do
    for case in match bad-data no-data diverge panic; do
        lines=$(timeout -k 5 120 mpirun "${options[@]}" -np $processes "$CARGO_TARGET_DIR/debug/cluster" $case)
        sort <<<"$lines" | sed "s/^/$case: /"
        [ "$(grep -c '^worker' <<<"$lines")" = $processes ]
    done
done
