//! A function whose body stays opaque, so that an editor can work on one that doesn't parse yet.

use proc_macro2::{TokenStream, TokenTree};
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

    /// Both attributes need a function that the library can call and await as it stands.
    pub(crate) fn require_plain_async(&self, what: &str, errors: &mut Errors) {
        let signature = &self.signature;
        if signature.asyncness.is_none() {
            errors.at(
                signature.fn_token,
                format!("{what} must be async; write `async fn`"),
            );
        }
        if let Safety::Unsafe(token) = &signature.safety {
            errors.at(
                token,
                format!("{what} can't be unsafe, since the library calls it; remove `unsafe`"),
            );
        }
        if !signature.generics.params.is_empty() {
            let message = format!(
                "{what} can't be generic, since nothing would choose its parameters; name concrete types"
            );
            errors.at(&signature.generics.params, message);
        }
    }
}
