//! Users' text stays text in every format.

use axum::http::Request;
use operability::testing::Harness;
use operability::{Operability, Outcome};
use operability_tests::http::{Reply, get_as};
use pulldown_cmark::{Event, Options, Parser};
use serde_json::{Value, json};

use crate::{PATHS, awkward_text, fixed, unready};

fn harness() -> Harness {
    Harness::new(Operability::builder().check(fixed("db", Outcome::pass()))).unwrap()
}

async fn ask(test: &Harness, path: &str, accept: &str) -> Reply {
    Reply::read(
        test.send(
            Request::get(path)
                .header("accept", accept)
                .body(())
                .unwrap(),
        )
        .await,
    )
    .await
    .unwrap()
}

fn show(test: &Harness, text: &str) {
    test.force(
        "db:up",
        Outcome::fail(text)
            .component_id(text)
            .observed(json!({ text: [text] }), text),
    )
    .unwrap();
}

/// Each new id ends a spell. Once the history is full, the page keeps its shape.
fn show_plain(test: &Harness) {
    for round in 0..20 {
        show(test, &format!("plain{round}"));
    }
}

#[tokio::test]
async fn yaml_and_json_are_the_same_document() {
    let (test, mut random) = (harness(), fastrand::Rng::with_seed(5));
    for round in 0..1500 {
        let text = awkward_text(&mut random);
        show(&test, &text);
        for path in if round == 0 {
            &PATHS[..6]
        } else {
            &["/-/status"]
        } {
            let yaml = ask(&test, path, "application/yaml").await;
            let read = serde_saphyr::from_str::<Value>(yaml.text())
                .unwrap_or_else(|error| panic!("{text:?}: {error}"));
            assert_eq!(
                read,
                ask(&test, path, "application/json").await.json(),
                "{text:?} in\n{}",
                yaml.text()
            );
        }
    }
}

/// What a Markdown reader makes of a page, but for its words.
fn structure(markdown: &str) -> Vec<String> {
    let events = Parser::new_ext(markdown, Options::all())
        .filter(|event| !matches!(event, Event::Text(_) | Event::Code(_)));
    events.map(|event| format!("{event:?}")).collect()
}

#[tokio::test]
async fn no_text_changes_the_structure_of_the_markdown() {
    let (test, mut random) = (harness(), fastrand::Rng::with_seed(6));
    show_plain(&test);
    let plain = structure(ask(&test, "/-/status", "text/markdown").await.text());
    for _ in 0..1500 {
        let text = awkward_text(&mut random);
        show(&test, &text);
        let page = ask(&test, "/-/status", "text/markdown").await;
        assert_eq!(
            structure(page.text()),
            plain,
            "{text:?} in\n{}",
            page.text()
        );
        assert!(
            !page.text().contains(|c: char| c.is_control() && c != '\n'),
            "{text:?}"
        );
    }
}

#[tokio::test]
async fn no_text_adds_a_tag_or_a_control_character_to_the_html() {
    let (test, mut random) = (harness(), fastrand::Rng::with_seed(7));
    show_plain(&test);
    let tags = ask(&test, "/-/status", "text/html")
        .await
        .text()
        .matches('<')
        .count();
    for _ in 0..500 {
        let text = awkward_text(&mut random);
        show(&test, &text);
        let page = ask(&test, "/-/status", "text/html").await;
        assert_eq!(page.text().matches('<').count(), tags, "{text:?}");
        assert!(
            !page
                .text()
                .contains(|c: char| c.is_ascii_control() && c != '\n'),
            "{text:?}"
        );
    }
}

#[tokio::test]
async fn the_pages_list_the_data_formats_and_put_the_worst_first() {
    let service = unready().await;
    for accept in ["text/html", "text/markdown"] {
        let page = get_as(service.address, "/-/status", accept).await;
        let expected = [
            "Live, but not ready",
            "lifecycle:phase",
            "withdrawn: reindexing",
            "fails ready",
            "failing for",
            "db:up",
            "refused",
            "affects neither",
            "Passing",
        ];
        let mut rest = page.text();
        for text in expected.into_iter().chain([
            "application/health+json",
            "application/json",
            "application/health+yaml",
            "application/yaml",
        ]) {
            rest = rest
                .split_once(text)
                .unwrap_or_else(|| {
                    panic!("{text:?} is missing or out of order in\n{}", page.text())
                })
                .1;
        }
    }
}
