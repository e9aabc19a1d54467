//! Troika's hosted model providers.
