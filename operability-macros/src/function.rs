//! A function whose body stays opaque, so that an editor can work on one that doesn't parse yet.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Safety, Signature, Visibility};

use crate::errors::Errors;

pub(crate) struct Function {
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) visibility: Visibility,
    pub(crate) signature: Signature,
    pub(crate) body: TokenTree,
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        Ok(Self {
            attributes: input.call(Attribute::parse_outer)?,
            visibility: input.parse()?,
            signature: input.parse()?,
            body: input.parse()?,
        })
    }
}

impl Function {
    pub(crate) fn from_item(item: TokenStream, attribute: &str) -> syn::Result<Self> {
        syn::parse2(item).map_err(|error| {
            syn::Error::new(
                error.span(),
                format!("`{attribute}` goes on a function; put it on a free `async fn`"),
            )
        })
    }

    /// The function as it would be with `async`.
    pub(crate) fn as_async(&self) -> TokenStream {
        let Self {
            attributes,
            visibility,
            signature,
            body,
        } = self;
        let mut signature = signature.clone();
        signature.asyncness.get_or_insert_default();
        quote!(#(#attributes)* #visibility #signature #body)
    }

    /// Both attributes need a function that the library can call and await as it stands.
    pub(crate) fn require_plain_async(&self, what: &str, errors: &mut Errors) {
        let signature = &self.signature;
        if signature.asyncness.is_none() {
            // `#[tokio::main]` above ours has already taken `async` away.
            let message = if has_word(&self.body, "block_on") && signature.ident == "main" {
                "`#[operability::main]` starts the runtime; write `async fn`, and remove `#[tokio::main]` or `block_on`".to_owned()
            } else {
                format!("{what} must be async; write `async fn`")
            };
            errors.at(signature.fn_token, message);
        }
        if let Safety::Unsafe(token) = &signature.safety {
            errors.at(
                token,
                format!("{what} can't be unsafe, since the library calls it; remove `unsafe`"),
            );
        }
        let generics = &signature.generics;
        if !generics.params.is_empty() {
            let remedy = if generics.lifetimes().count() == generics.params.len() {
                "leave the lifetime out"
            } else {
                "name concrete types"
            };
            let message = format!(
                "{what} can't be generic, since nothing would choose its parameters; {remedy}"
            );
            errors.at(&generics.params, message);
        }
    }
}

/// Whether the identifier `word` is anywhere in `tokens`.
pub(crate) fn has_word(tokens: impl ToTokens, word: &str) -> bool {
    tokens
        .into_token_stream()
        .into_iter()
        .any(|token| match token {
            TokenTree::Ident(ident) => ident == word,
            TokenTree::Group(group) => has_word(group.stream(), word),
            _ => false,
        })
}
