//! gRPC's reflection, by which tools such as grpcurl learn the API. Few daemons are ever asked, so its tables are made
//! only at the first request.

use std::sync::LazyLock;

use tonic::service::Routes;
use tonic_reflection::server::Builder;

static ROUTES: LazyLock<Routes> = LazyLock::new(|| {
    let builder = || {
        Builder::configure()
            .register_encoded_file_descriptor_set(grinta_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let current = builder().build_v1().expect("the build made these descriptors");
    // Python's grpcio and older versions of grpcurl ask for this one.
    let older = builder().build_v1alpha().expect("the build made these descriptors");
    Routes::new(current).add_service(older).prepare()
});

/// Returns the reflection services, if a request for `path` is meant for them.
pub(super) fn routes_for(path: &str) -> Option<&'static Routes> {
    path.starts_with("/grpc.reflection.").then(|| &*ROUTES)
}
