//! Builds and runs a program against the build of the crate that the running one was linked to.
//! That takes seconds, where a package of its own would compile the whole crate again.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The last build of the crate before this program was linked, which lies beside it.
fn library(program: &Path) -> PathBuf {
    let written = |path: &Path| path.metadata().unwrap().modified().unwrap();
    let files = fs::read_dir(program.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    files
        .filter(|path| path.extension().is_some_and(|extension| extension == "rlib"))
        .filter(|path| path.file_name().unwrap().to_string_lossy().starts_with("libperceptra-"))
        .filter(|path| written(path) <= written(program))
        .max_by_key(|path| written(path))
        .expect("the crate's library lies beside this program")
}

/// Compiles `source` with `flags` and `RUSTFLAGS`, and returns the command that runs it.
pub fn compile(name: &str, source: &str, flags: &[&str]) -> Command {
    let this = env::current_exe().unwrap();
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::create_dir_all(program.parent().unwrap()).unwrap();
    fs::write(program.with_extension("rs"), source).unwrap();
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .arg(program.with_extension("rs"))
        .args(["--edition=2024", "-o"])
        .arg(&program)
        .arg(format!("--extern=perceptra={}", library(&this).display()))
        .arg(format!("-Ldependency={}", this.parent().unwrap().display()))
        .args(flags)
        .args(env::var("RUSTFLAGS").unwrap_or_default().split_whitespace())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Command::new(program)
}
