//! Troika's settings files and roles.
