use super::*;

#[tokio::test]
#[ignore = "needs searx: run it under tests/services/searx"]
async fn searx_finds_pages_of_both_manuals_and_they_keep_their_code_and_tables() {
    let url = std::env::var("TROIKA_TEST_SEARX_URL").unwrap();
    let web = web_with(&format!("web: {{search: {{provider: searxng, base_url: '{url}'}}}}"), &[]);
    for (query, file, kept) in [
        ("What's PostgreSQL's \"transaction isolation\"?", "transaction-iso.html", "| Read committed | Not possible |"),
        ("heapq heap queue algorithm", "library/heapq.html", "\n>>> def heapsort(iterable):\n...     h = []\n"),
    ] {
        let hits = web.search(query, 5).await.unwrap();
        let hit = hits.iter().find(|hit| hit.url.ends_with(file)).unwrap_or_else(|| panic!("{hits:?}"));
        let page = web.fetch(&hit.url).await.unwrap();
        assert!(!hit.content.is_empty() && page.title == hit.title, "{hit:?}");
        assert!(page.markdown.contains(kept) && !page.markdown.contains("Report a Bug"), "{}", page.markdown);
    }
    assert_eq!(web.search("zzzqqqxxx", 5).await.unwrap(), []);
}
