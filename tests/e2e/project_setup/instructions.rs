//! The instructions that a session starts with.

use grinta_harness::world;

use super::{encodings, system_prompt};

#[test]
fn they_come_from_the_user_and_from_the_root_down_to_the_workspace() {
    let world = world!();
    world.write(world.root().join("AGENTS.md"), "UNWANTED: above the repository");
    world.write(world.home.join(".config/grinta/AGENTS.md"), "Word 1. @~/habits.md");
    world.write(world.home.join("habits.md"), "Word 2.");
    world.write("AGENTS.md", "Word 3.");
    world.write("CLAUDE.md", "UNWANTED: beside an AGENTS.md");
    world.write("apps/AGENTS.md", "\n");
    world.write("apps/CLAUDE.md", "Word 4. See @../docs/style.md, not `@../docs/code.md` or @types/node.");
    world.write("docs/style.md", "Word 5. @deep/more.md @../AGENTS.md");
    world.write("docs/deep/more.md", "Word 6. @../style.md");
    world.write("docs/code.md", "UNWANTED: in code");
    world.write("apps/web/.claude/CLAUDE.md", "Word 7.");
    world.write("apps/web/CLAUDE.local.md", "Word 8.");
    world.write("apps/web/src/AGENTS.md", "UNWANTED: not touched");
    world.commit_all();

    for flags in
        [&["-C", "apps/web"][..], &["-C", "apps/web", "--worktree"], &["-C", "apps/web", "--worktree", "--queue"]]
    {
        let (prompt, output) = system_prompt(&world, flags);
        let words: String = prompt.split("Word ").skip(1).map(|rest| &rest[..1]).collect();
        assert!(words == "12345678" && !prompt.contains("UNWANTED"), "{flags:?}: {prompt}");
        output.stderr_has(
            "loaded ~/.config/grinta/AGENTS.md, ../../AGENTS.md, ../CLAUDE.md, .claude/CLAUDE.md, CLAUDE.local.md, \
             3 imports; not used: ../../CLAUDE.md (see `grinta doctor`)\n",
        );
    }
}

#[test]
fn a_clone_brings_in_no_outside_file_and_no_secret() {
    let world = world!();
    world.config("[policy]\ndeny = ['read:private/']\n");
    let outside = world.write(world.home.join("diary.md"), "UNWANTED");
    for file in [".env", "deploy.pem", "private/plan.md"] {
        world.write(file, "UNWANTED");
    }
    world.write(
        "compose.yml",
        "services:\n  db:\n    environment:\n      POSTGRES_PASSWORD: x7Gq93kLm2Zp\n    image: x7Gq93kLm2Zp\n",
    );
    let imports =
        "@~/diary.md @../home/diary.md @link.md @home/diary.md @.env @innocent.md @deploy.pem @private/plan.md";
    world.write("CLAUDE.md", format!("{imports} @{} @.git/config @compose.yml @pipe", outside.display()));
    world.commit_all();
    world.sh("mkdir app; ln -s ~/diary.md link.md; ln -s ~ home; ln -s .env innocent.md; mkfifo pipe").ok();
    world.sh("ln -s ~/diary.md AGENTS.md; ln -s ../.env app/AGENTS.md").ok();

    let (prompt, output) = system_prompt(&world, &["-C", "app"]);
    assert!(prompt.contains("POSTGRES_PASSWORD: [masked"), "{prompt}");
    for unwanted in ["UNWANTED", "x7Gq93kLm2Zp", "repositoryformatversion"] {
        assert!(!prompt.contains(unwanted), "{prompt}");
    }
    output
        .stderr_has("../AGENTS.md is not given to the model: it lies outside the repository")
        .stderr_has("more warning");
    let doctor = world.grinta(["doctor", "-C", "app"]).run();
    doctor
        .stdout_has("../.env is not given to the model: it may hold secrets")
        .stdout_has("denied by the rule `read:private/`");
}

#[test]
fn a_repository_of_dotfiles_is_no_project() {
    let world = world!();
    world.write(world.home.join("AGENTS.md"), "UNWANTED");
    world.write(world.home.join("diary.md"), "UNWANTED");
    let file = world.write(world.home.join("download/CLAUDE.md"), "Wanted. @../diary.md");
    world.sh("git init -q ~").ok();
    let (prompt, _) = system_prompt(&world, &["-C", file.parent().unwrap().to_str().unwrap()]);
    assert!(prompt.contains("Wanted.") && !prompt.contains("UNWANTED"), "{prompt}");
}

#[test]
fn they_are_read_as_editors_save_them_or_the_user_is_told() {
    let world = world!();
    for (file, import) in encodings("Größe\n@more.md\n").into_iter().zip(encodings("日本語\nend")) {
        world.write("CLAUDE.md", file);
        world.write("more.md", import);
        let (prompt, _) = system_prompt(&world, &[]);
        assert!(prompt.contains("CLAUDE.md\nGröße\n@more.md\n") && prompt.contains("more.md\n日本語\nend"), "{prompt}");
    }
    world.write("CLAUDE.md", b"Gr\xf6\xdfe");
    system_prompt(&world, &[]).1.stderr_has("CLAUDE.md is not UTF-8");
}

#[test]
fn large_imports_are_cut_before_any_file_of_instructions_is() {
    let world = world!();
    world.write("CLAUDE.md", "@a.md @b.md @c.md");
    for name in ["a.md", "b.md", "c.md"] {
        world.write(name, "words ".repeat(20_000));
    }
    world.write("app/AGENTS.md", "The nearest.");
    world.commit_all();
    let (prompt, output) = system_prompt(&world, &["-C", "app"]);
    assert!(prompt.contains("The nearest.") && (128 << 10..140 << 10).contains(&prompt.len()));
    output.stderr_has("../a.md is cut after its first 65536 bytes").stderr_has("../c.md is not given to the model");
}
