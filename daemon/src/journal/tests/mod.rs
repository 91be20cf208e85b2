mod disk;
mod format;
mod simulation;
mod world;
