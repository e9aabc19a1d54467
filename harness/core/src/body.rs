//! Reads an HTTP body of untrusted size.

use std::pin::pin;

use futures::{Stream, TryStreamExt};

/// Collects `chunks` until they end or exceed `max_bytes`. A result longer than that means that the body is too large.
pub async fn read_bounded<E>(
    chunks: impl Stream<Item = Result<impl AsRef<[u8]>, E>>,
    max_bytes: usize,
) -> Result<Vec<u8>, E> {
    let mut chunks = pin!(chunks);
    let mut body = Vec::new();
    while body.len() <= max_bytes
        && let Some(chunk) = chunks.try_next().await?
    {
        body.extend_from_slice(chunk.as_ref());
    }
    Ok(body)
}

#[cfg(test)]
mod tests {
    use futures::stream;

    use super::read_bounded;

    #[tokio::test]
    async fn reading_stops_at_the_end_at_an_error_or_just_past_the_limit() {
        assert_eq!(read_bounded(stream::iter([Ok::<_, ()>("ab"), Ok("cd")]), 4).await.unwrap(), b"abcd");
        assert_eq!(read_bounded(stream::iter([Ok("ab"), Err("reset")]), 4).await, Err("reset"));
        assert_eq!(read_bounded(stream::repeat(Ok::<_, ()>("ab")), 4).await.unwrap(), b"ababab");
    }
}
