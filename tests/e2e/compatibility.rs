//! What each release stored still opens whole, and what it served is still served.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use grinta_harness::world;
use prost::Message;
use prost_types::FileDescriptorSet;
use serde_json::Value;

fn releases() -> Vec<PathBuf> {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/releases")).unwrap();
    let releases: Vec<_> = folder.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(releases.iter().any(|release| release.ends_with(grinta_proto::VERSION)), "this version is not recorded");
    releases
}

/// Objects may have gained keys.
fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| holds(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => new == old,
    }
}

fn values(text: &str) -> Value {
    serde_json::Deserializer::from_str(text).into_iter::<Value>().map(Result::unwrap).collect()
}

#[test]
fn stored_sessions_read_as_they_did() {
    for release in releases() {
        let world = world!();
        world
            .program("tar")
            .args(["--no-same-owner", "-xf"])
            .args([release.join("state.tar.gz")])
            .dir(world.root())
            .ok();
        let expected: Vec<_> =
            fs::read_dir(release.join("expected")).unwrap().map(|file| file.unwrap().path()).collect();
        assert!(!expected.is_empty());
        for file in expected {
            let (session, command) = file.file_stem().unwrap().to_str().unwrap().split_once('.').unwrap();
            let now = world.grinta([command, "--json", session]).ok().stdout;
            assert!(holds(&values(&now), &values(&fs::read_to_string(&file).unwrap())), "{}:\n{now}", file.display());
        }
    }
}

/// Everything that a client may rely on, one line each.
fn promises(descriptors: &[u8]) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for file in FileDescriptorSet::decode(descriptors).unwrap().file {
        let package = file.package();
        for service in &file.service {
            // Another RPC would be another required method of the server's trait.
            lines.insert(format!("{package}.{} has {} RPCs", service.name(), service.method.len()));
            for rpc in &service.method {
                let streams = (rpc.client_streaming(), rpc.server_streaming());
                let name = rpc.name();
                let input = rpc.input_type();
                let output = rpc.output_type();
                lines.insert(format!("{package}.{}/{name} {input} {output} {streams:?}", service.name()));
            }
        }
        let nested = file.message_type.iter().flat_map(|message| &message.nested_type);
        for message in file.message_type.iter().chain(nested) {
            for field in &message.field {
                let oneof = field.oneof_index.map(|index| message.oneof_decl[index as usize].name());
                let kind = (field.label(), field.r#type(), field.type_name(), oneof);
                lines.insert(format!("{package}.{}.{} = {} {kind:?}", message.name(), field.name(), field.number()));
            }
        }
        for kind in &file.enum_type {
            lines.extend(kind.value.iter().map(|value| format!("{package}.{} = {}", value.name(), value.number())));
        }
    }
    lines
}

#[test]
fn the_api_has_only_grown() {
    let now = promises(grinta_proto::DESCRIPTORS);
    for release in releases() {
        let then = promises(&fs::read(release.join("descriptors.bin")).unwrap());
        assert!(then.len() > 300);
        assert_eq!(then.difference(&now).collect::<Vec<_>>(), [""; 0], "broken since {}", release.display());
    }
}
