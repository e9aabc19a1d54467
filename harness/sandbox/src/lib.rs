//! Troika's shell sandboxes.
