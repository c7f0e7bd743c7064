//! Long lists come a page at a time.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Debug, Default, Serialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    #[param(minimum = 1, maximum = 500, default = 50)]
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

impl PageQuery {
    pub const DEFAULT_LIMIT: u32 = 50;
    pub const MAX_LIMIT: u32 = 500;

    pub fn first(limit: u32) -> Self {
        Self { limit: Some(limit), cursor: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The cursor of the next page.
    pub next: Option<String>,
}

impl<T> Page<T> {
    /// Joins as many of the API's pages as it takes into one of `limit` items.
    pub fn joined<E>(limit: usize, fetch: impl Fn(PageQuery) -> Result<Self, E>) -> Result<Self, E> {
        let mut joined = Self { items: Vec::new(), next: None };
        while joined.items.len() < limit {
            let wanted = (limit - joined.items.len()).min(PageQuery::MAX_LIMIT as usize);
            let page = fetch(PageQuery { limit: Some(wanted as u32), cursor: joined.next })?;
            joined.items.extend(page.items);
            joined.next = page.next;
            if joined.next.is_none() {
                break;
            }
        }
        Ok(joined)
    }
}
