//! What each release stored still opens whole, and what it served is still served.

use std::collections::BTreeSet;
use std::fs;

use grinta_harness::{releases, world};
use prost::Message;
use prost_types::FileDescriptorSet;

/// `tests/interop/releases` goes on with these sessions, and opens all else that a release stored.
#[test]
fn stored_sessions_read_as_they_did() {
    for release in releases::all() {
        let world = world!();
        let unpack = world.program("tar").args(["--no-same-owner", "-xf"]).args([release.join("state.tar.gz")]);
        unpack.dir(world.root()).ok();
        releases::assert_outputs_hold(&world, &release.join("expected"));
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
    if releases::is_recording() {
        fs::write(releases::present().join("descriptors.bin"), grinta_proto::DESCRIPTORS).unwrap();
    }
    let now = promises(grinta_proto::DESCRIPTORS);
    for release in releases::all() {
        let then = promises(&fs::read(release.join("descriptors.bin")).unwrap());
        assert!(then.len() > 300);
        assert_eq!(then.difference(&now).collect::<Vec<_>>(), [""; 0], "broken since {}", release.display());
    }
}
