//! Troika's stock tools.
