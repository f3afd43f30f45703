//! Collects independent mistakes, so that one build reports them all.

use std::fmt::Display;

use quote::ToTokens;

#[derive(Default)]
pub(crate) struct Errors(Option<syn::Error>);

impl Errors {
    pub(crate) fn push(&mut self, error: syn::Error) {
        match &mut self.0 {
            Some(first) => first.combine(error),
            None => self.0 = Some(error),
        }
    }

    pub(crate) fn at(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.push(syn::Error::new_spanned(tokens, message));
    }

    /// The value, or `None` with the error noted.
    pub(crate) fn keep<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.push(error)).ok()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn finish(self) -> syn::Result<()> {
        self.0.map_or(Ok(()), Err)
    }
}

/// Ends an "unknown ..." message: the choice that `word` is a typo of, or else all of them.
pub(crate) fn remedy(word: &str, choices: &[&str], quote: char) -> String {
    if let Some(choice) = closest(word, choices) {
        return format!("did you mean {quote}{choice}{quote}?");
    }
    let quoted: Vec<_> = choices
        .iter()
        .map(|choice| format!("{quote}{choice}{quote}"))
        .collect();
    format!("use one of {}", quoted.join(", "))
}

fn closest<'a>(word: &str, choices: &[&'a str]) -> Option<&'a str> {
    let word = word.trim().to_lowercase();
    choices
        .iter()
        .map(|choice| (strsim::damerau_levenshtein(&word, choice), *choice))
        .min()
        .filter(|(distance, _)| *distance <= 2)
        .map(|(_, choice)| choice)
}
