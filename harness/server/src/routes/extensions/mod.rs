//! Skills and MCP servers.

use super::Routes;

pub(super) fn routes() -> Routes {
    Routes::new()
}
