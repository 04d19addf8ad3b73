//! Each Rust snippet of README.md and `docs/` is a whole program, exactly as a reader sees it.
#![cfg(all(
    feature = "ndarray",
    feature = "onnx",
    feature = "physics",
    feature = "plot",
    feature = "serde",
    feature = "table"
))]

#[path = "support/rustc.rs"]
mod rustc;

use std::{fs, path::Path};

struct Snippet {
    /// Its page and line, as a module's name.
    name: String,
    /// What follows `rust` in its fence.
    tags: String,
    code: String,
}

fn snippets() -> Vec<Snippet> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut snippets = Vec::new();
    for page in
        pages.chain([root.join("README.md")]).filter(|page| page.extension().unwrap() == "md")
    {
        let (text, stem) = (fs::read_to_string(&page).unwrap(), page.file_stem().unwrap());
        let mut lines = (1..).zip(text.lines());
        while let Some((number, fence)) = lines.find(|(_, line)| line.starts_with("```rust")) {
            let code = lines.by_ref().map(|(_, line)| line).take_while(|&line| line != "```");
            snippets.push(Snippet {
                name: format!(
                    "{}_{number}",
                    stem.to_str().unwrap().replace('-', "_").to_lowercase()
                ),
                tags: fence["```rust".len()..].into(),
                code: code.collect::<Vec<_>>().join("\n"),
            });
        }
    }
    snippets
}

/// Builds one program of all `snippets`, with this crate as its only dependency, and runs in
/// `folder` those that need no file of the reader's.
fn run(name: &str, snippets: &[Snippet], folder: &Path) {
    let (mut modules, mut calls) = (String::new(), String::new());
    for Snippet { name, tags, code } in snippets {
        let code = code.replace(r#"env!("OUT_DIR")"#, &format!("{folder:?}"));
        modules += &format!(
            "pub mod {name} {{\n{code}\npub fn run() {{ assert!(format!(\"{{:?}}\", std::process::Termination::report(main())) == format!(\"{{:?}}\", std::process::ExitCode::SUCCESS)); }}\n}}\n"
        );
        if !tags.contains("no_run") || code.contains("OUT_DIR") {
            calls += &format!("eprintln!(\"{name}\"); {name}::run();\n");
        }
    }
    let mut program =
        rustc::compile(name, &format!("{modules}fn main() {{\n{calls}}}"), &["-Copt-level=1"]);
    let output = program.current_dir(folder).env("OUT_DIR", folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn every_snippet_works_as_it_stands() {
    let folder = tempfile::tempdir().unwrap();
    // A snippet that includes generated source is built after those that write it.
    let (later, first): (Vec<_>, Vec<_>) =
        snippets().into_iter().partition(|snippet| snippet.tags.contains("ignore"));
    assert!(first.len() > 20);
    run("manual", &first, folder.path());
    run("manual_generated", &later, folder.path());
}
