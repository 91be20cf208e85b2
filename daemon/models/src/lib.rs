//! The model protocols, retry classes and prices.
