//! API keys. They are long and random, so a plain hash keeps them safe.

use jiff::Timestamp;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::sql::{Columns, sql};
use crate::{Result, Store};

/// Who a key signs in as.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct KeyRow {
    pub name: String,
    pub admin: bool,
    pub created_at: Timestamp,
}

impl KeyRow {
    /// How every key begins.
    pub const PREFIX: &str = "troika_";

    fn read(row: &Columns) -> sqlx::Result<Self> {
        Ok(Self { name: row.text("name")?, admin: row.number("admin")? != 0, created_at: row.time("created_at")? })
    }
}

impl Store {
    /// Makes a key and returns it, which happens only this once. `None` if `name` has one already.
    pub async fn add_key(&self, name: &str, admin: bool) -> Result<Option<String>> {
        let key = format!("{}{}{}", KeyRow::PREFIX, uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple());
        let insert = "INSERT INTO keys (name, hash, admin, created_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        let added = self.write(vec![sql!(insert, name, hash(&key), u64::from(admin), Timestamp::now())]).await?;
        Ok(added.then_some(key))
    }

    pub async fn find_key(&self, key: &str) -> Result<Option<KeyRow>> {
        Ok(self.select(sql!("SELECT * FROM keys WHERE hash = $1", hash(key)), KeyRow::read).await?.pop())
    }

    pub async fn keys(&self) -> Result<Vec<KeyRow>> {
        self.select(sql!("SELECT * FROM keys ORDER BY name"), KeyRow::read).await
    }

    /// Says whether there was such a key. Its user's threads and memory stay.
    pub async fn revoke_key(&self, name: &str) -> Result<bool> {
        self.write(vec![sql!("DELETE FROM keys WHERE name = $1", name)]).await
    }
}

fn hash(key: &str) -> String {
    hex::encode(Sha256::digest(key))
}
