//! Troika's built-in offline model.
