//! The grinta command: headless commands and the terminal UI.
