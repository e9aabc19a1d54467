//! Troika's database.
