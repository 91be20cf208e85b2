//! Generates a tree of source-like files, the same in every run.

use std::fs;
use std::path::Path;
use std::process::Command;

const FILES_PER_DIRECTORY: usize = 12;

pub fn path_of(file: usize) -> String {
    let directory = file / FILES_PER_DIRECTORY;
    format!("package{}/module{}/part{}/file{file}.rs", directory / 100, directory / 10 % 10, directory % 10)
}

/// Writes files of 4 to 512 lines under `root`, most of them short. Returns their total size.
pub fn generate(root: &Path, files: usize) -> usize {
    let mut rng = fastrand::Rng::with_seed(1);
    let word = |_| (0..rng.usize(3..10)).map(|_| rng.lowercase()).collect();
    let words: Vec<String> = (0..500).map(word).collect();
    fs::write(root.join(".gitignore"), "target/\n*.log\n.env\n").unwrap();
    let write = |file| {
        let lines = rng.usize(4..=8) << rng.usize(..7);
        let mut word = || &words[rng.usize(..words.len())];
        let text: String =
            (0..lines).map(|_| format!("    let {} = {}.{}(&{});\n", word(), word(), word(), word())).collect();
        let path = root.join(path_of(file));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, &text).unwrap();
        text.len()
    };
    (0..files).map(write).sum()
}

pub fn git(root: &Path, arguments: &[&str]) {
    let mut git = Command::new("git");
    git.current_dir(root).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    // A repack in the background would disturb both sides.
    let output = git.args(["-c", "gc.auto=0", "-c", "maintenance.auto=false"]).args(arguments).output();
    let output = output.expect("this benchmark needs git");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

pub fn commit(root: &Path) {
    git(root, &["add", "-A"]);
    git(root, &["-c", "user.name=bench", "-c", "user.email=bench@example.com", "commit", "--quiet", "-m", "All"]);
}
