//! Scoped file access, edits, checkpoints and restore.
