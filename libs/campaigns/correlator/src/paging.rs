//! Reads a query for a page, and cuts the page.

use spoor_api::{Page, PageQuery};

use crate::StoreError;

pub(crate) fn size(query: &PageQuery) -> Result<u32, StoreError> {
    match query.limit.unwrap_or(PageQuery::DEFAULT_LIMIT) {
        size @ 1..=PageQuery::MAX_LIMIT => Ok(size),
        _ => Err(StoreError::Invalid(format!("limit runs from 1 to {}", PageQuery::MAX_LIMIT))),
    }
}

/// `None` for the first page.
pub(crate) fn cursor<T: std::str::FromStr>(query: &PageQuery) -> Result<Option<T>, StoreError> {
    let Some(cursor) = &query.cursor else { return Ok(None) };
    match cursor.parse() {
        Ok(position) => Ok(Some(position)),
        Err(_) => Err(StoreError::Invalid("the cursor is not one that a page gave".into())),
    }
}

/// `items` has one more than `size` if there is a next page, whose cursor comes from the last item of this one.
pub(crate) fn page<T>(mut items: Vec<T>, size: u32, cursor_after: impl Fn(&T) -> String) -> Page<T> {
    if items.len() <= size as usize {
        return Page { items, next: None };
    }
    items.truncate(size as usize);
    Page { next: items.last().map(cursor_after), items }
}
