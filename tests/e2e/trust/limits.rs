//! The table of limits in docs/configuration.md agrees with the source, and names every limit that refuses.

use std::fs;
use std::path::Path;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

struct Constant {
    file: String,
    name: String,
    expression: String,
    comment: String,
}

fn collect(directory: &Path, constants: &mut Vec<Constant>) {
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            collect(&path, constants);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let file = path.strip_prefix(ROOT).unwrap().display().to_string();
            let mut comment = String::new();
            for line in fs::read_to_string(&path).unwrap().lines() {
                if let Some(text) = line.strip_prefix("///") {
                    comment += text;
                    continue;
                }
                let comment = std::mem::take(&mut comment);
                if let Some((name, rest)) = line.split_once("const ").and_then(|(_, rest)| rest.split_once(": "))
                    && let Some((_, expression)) = rest.split_once(" = ")
                {
                    constants.push(Constant {
                        file: file.clone(),
                        name: name.into(),
                        expression: expression.into(),
                        comment,
                    });
                }
            }
        }
    }
}

/// Limits are written with `-`, `<<` and `*`.
fn value(expression: &str) -> Option<u64> {
    let expression = expression.trim_start_matches("Duration::from_secs").trim_matches([' ', '(', ')', ';']);
    if let Some((left, right)) = expression.split_once(" - ") {
        return Some(value(left)? - value(right)?);
    }
    if let Some((left, right)) = expression.split_once(" << ") {
        return Some(value(left)? << value(right)?);
    }
    expression
        .split(" * ")
        .map(|factor| factor.trim_end_matches(".0").replace(['_', ','], "").parse::<u64>().ok())
        .product()
}

#[test]
fn the_manual_states_each_limit_as_the_source_has_it() {
    let mut constants = Vec::new();
    for part in ["client", "daemon", "proto", "runner-core"] {
        collect(&Path::new(ROOT).join(part), &mut constants);
    }
    let manual = fs::read_to_string(Path::new(ROOT).join("docs/configuration.md")).unwrap();
    let mut listed = 0;
    let mut wrong = Vec::new();
    for Constant { file, name, expression, comment } in &constants {
        let Some((_, row)) = manual.split_once(&format!("(../{file} \"{name}\") | ")) else {
            let refuses = [" is refused", " are refused"].iter().any(|words| comment.contains(words));
            let is_limit = refuses && value(expression).is_some() && !name.ends_with("VERSION");
            wrong.extend(is_limit.then(|| format!("{name} of {file} is missing")));
            continue;
        };
        listed += 1;
        let stated = row.split(" |").next().unwrap().replace("KiB", "<< 10").replace("MiB", "<< 20");
        let stated = value(stated.trim_end_matches(char::is_alphabetic));
        wrong.extend(
            (stated.is_none() || stated != value(expression)).then(|| format!("{name} of {file} is {expression}")),
        );
    }
    assert!(wrong.is_empty(), "docs/configuration.md is out of date: {wrong:#?}");
    assert_eq!(listed, manual.matches("\") | ").count(), "a row names a constant that is gone");
}
