mod disk;
mod format;
mod fuzz;
mod simulation;
mod snapshots;
mod world;
