//! End-to-end suites on the real binaries, linked as one test binary.

mod instruments;
