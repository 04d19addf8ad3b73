//! What a save does to links, protected files and the files beside its own.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

use perceptra::prelude::*;

use crate::rich_network;
use crate::support::random_network;

fn names_in(folder: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().flat_map(name).collect();
    names.sort();
    names
}

#[cfg(unix)]
#[test]
fn a_link_is_followed_to_a_file_that_does_not_exist_yet() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::create_dir(path("runs")).unwrap();
    for (name, target) in
        [("latest", "runs/best"), ("runs/best", "7"), ("loop", "loop"), ("lost", "absent/7")]
    {
        std::os::unix::fs::symlink(target, path(name)).unwrap();
    }
    let network = rich_network::<f32>();
    network.save(path("latest")).unwrap();
    assert_eq!(Network::load(path("runs/7")).unwrap(), network);
    for name in ["loop", "lost"] {
        assert!(matches!(network.save(path(name)), Err(Error::Io { .. })), "{name}");
    }
    assert!(["latest", "runs/best", "loop", "lost"].iter().all(|name| path(name).is_symlink()));
}

#[test]
fn a_read_only_file_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let (path, network) = (folder.path().join("model"), rich_network::<f32>());
    fs::write(&path, "precious").unwrap();
    let mut permissions = fs::metadata(&path).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions).unwrap();
    let outcomes = [
        network.save(&path),
        #[cfg(feature = "onnx")]
        network.save_onnx(&path),
        #[cfg(feature = "plot")]
        perceptra::explain::Plot::network(&network).save(&path),
    ];
    for outcome in outcomes {
        let Err(Error::Io { source, .. }) = outcome else { panic!("{outcome:?}") };
        assert_eq!(source.kind(), ErrorKind::PermissionDenied);
    }
    assert_eq!(fs::read(&path).unwrap(), b"precious");
    assert_eq!(names_in(folder.path()), ["model"]);
}

#[test]
fn a_save_removes_what_killed_saves_left_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let kept = [".perceptra-InUse000.tmp", ".perceptra-my notes.tmp", ".tmpAb12Cd", "model"];
    for name in kept.iter().chain(&[".perceptra-Killed01.tmp", ".perceptra-Killed02.tmp"]) {
        fs::write(folder.path().join(name), "half").unwrap();
    }
    let running_save = File::options().write(true).open(folder.path().join(kept[0])).unwrap();
    running_save.lock().unwrap();
    rich_network::<f32>().save(folder.path().join("model")).unwrap();
    assert_eq!(names_in(folder.path()), kept);
}

#[test]
fn saves_at_the_same_time_all_succeed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model");
    let networks = [0, 1, 2, 3].map(|seed| random_network::<f32>(&[30, 30], Relu, seed));
    std::thread::scope(|scope| {
        for network in &networks {
            scope.spawn(|| {
                for _ in 0..100 {
                    network.save(&path).unwrap();
                    assert!(networks.contains(&Network::load(&path).unwrap()));
                }
            });
        }
    });
    assert_eq!(names_in(folder.path()), ["model"]);
}
