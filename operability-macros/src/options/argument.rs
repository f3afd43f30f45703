//! One `name = value` of an attribute, or a `name` alone.

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Expr, Ident, Lit, LitStr, Token};

pub(super) struct Argument {
    pub(super) name: Ident,
    pub(super) value: Option<Expr>,
}

impl Parse for Argument {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let name = Ident::parse_any(input).map_err(|error| {
            syn::Error::new(error.span(), "options have names; write `name = \"value\"`")
        })?;
        let at_end = || input.is_empty() || input.peek(Token![,]);
        let value = match input.parse::<Option<Token![=]>>()? {
            Some(equals) if at_end() => {
                let message = format!("`{name}` has no value; write one after `=`");
                return Err(syn::Error::new_spanned(equals, message));
            }
            Some(_) => Some(ungroup(input.parse()?)),
            None => None,
        };
        if at_end() {
            Ok(Self { name, value })
        } else if value.is_some() || input.peek(Ident::peek_any) {
            Err(input.error("options are separated by commas; write `,` before this"))
        } else {
            Err(input.error(format!("a value follows `=`; write `{name} = ...`")))
        }
    }
}

/// A `macro_rules!` fragment arrives inside an invisible group.
fn ungroup(expr: Expr) -> Expr {
    match expr {
        Expr::Group(group) => ungroup(*group.expr),
        other => other,
    }
}

impl Argument {
    pub(super) fn literal(&self) -> Option<&Lit> {
        match &self.value {
            Some(Expr::Lit(expr)) => Some(&expr.lit),
            _ => None,
        }
    }

    pub(super) fn expected(&self, what: &str, example: &str) -> syn::Error {
        let name = &self.name;
        let tokens = self
            .value
            .as_ref()
            .map_or_else(|| name.to_token_stream(), Expr::to_token_stream);
        syn::Error::new_spanned(
            tokens,
            format!("`{name}` takes {what}; write `{name} = {example}`"),
        )
    }

    pub(super) fn string(&self, example: &str) -> syn::Result<LitStr> {
        if let Some(Lit::Str(text)) = self.literal() {
            return Ok(text.clone());
        }
        let example = self.unquoted().unwrap_or_else(|| example.to_owned());
        Err(self.expected("a string literal", &format!("{example:?}")))
    }

    /// A value that only lacks its quotes, such as `liveness` or `500ms`. A constant's name doesn't.
    fn unquoted(&self) -> Option<String> {
        match (self.value.as_ref()?, self.literal()) {
            (Expr::Path(expr), _) => Some(expr.path.get_ident()?.to_string())
                .filter(|word| word.contains(char::is_lowercase)),
            (_, Some(number @ (Lit::Int(_) | Lit::Float(_)))) if !number.suffix().is_empty() => {
                Some(number.to_token_stream().to_string())
            }
            _ => None,
        }
    }
}
