//! The state that a check's parameters ask for.

use quote::ToTokens;
use syn::{Attribute, FnArg, Signature, Type};

use crate::errors::Errors;

pub(super) struct Parameter<'a> {
    /// Its `#[cfg]` attributes, which rustc only applies after the macro has run.
    pub(super) conditions: Vec<&'a Attribute>,
    /// The `T` of `&T`.
    pub(super) state: &'a Type,
}

pub(super) fn read<'a>(signature: &'a Signature, errors: &mut Errors) -> Vec<Parameter<'a>> {
    signature
        .inputs
        .iter()
        .filter_map(|input| errors.keep(parameter(input)))
        .collect()
}

fn parameter(input: &FnArg) -> syn::Result<Parameter<'_>> {
    let FnArg::Typed(typed) = input else {
        return refuse(
            input,
            "a health check can't take `self`; write a free function that takes `&T`, and call `ops.provide(T)`",
        );
    };
    let attributes = typed.attrs.iter();
    Ok(Parameter {
        conditions: attributes
            .filter(|attribute| attribute.path().is_ident("cfg"))
            .collect(),
        state: state(unwrap(&typed.ty))?,
    })
}

fn state(ty: &Type) -> syn::Result<&Type> {
    if let Type::Path(path) = ty
        && let Some(last) = path.path.segments.last()
        && (last.ident == "State" || last.ident == "Extension")
        && !last.arguments.is_empty()
    {
        return refuse(
            ty,
            "a health check takes no extractor, since no request runs it; take `&T`, and call `ops.provide(T)`",
        );
    }
    let Type::Reference(reference) = ty else {
        return refuse(
            ty,
            "a health check borrows its state, since it runs many times; write `&` before this type",
        );
    };
    if let Some(token) = &reference.mutability {
        return refuse(
            token,
            "state is shared between checks; remove `mut`, and keep what changes in a `Mutex` or an atomic",
        );
    }
    if let Some(lifetime) = reference
        .lifetime
        .as_ref()
        .filter(|lifetime| lifetime.ident == "static")
    {
        return refuse(
            lifetime,
            "state is borrowed for one run; remove this lifetime",
        );
    }
    match unwrap(&reference.elem) {
        ty @ Type::ImplTrait(_) => refuse(
            ty,
            "a health check can't be generic, since state is found by its type; name the type given to `ops.provide`",
        ),
        ty @ (Type::TraitObject(_) | Type::Slice(_)) => refuse(
            ty,
            "`ops.provide` can't be given an unsized type; wrap this in `Arc<...>`",
        ),
        ty @ Type::Path(path) if path.path.is_ident("str") => refuse(
            ty,
            "`ops.provide` can't be given a `str`; provide a type of your own that holds the text",
        ),
        ty => Ok(ty),
    }
}

fn refuse<T>(tokens: impl ToTokens, message: &str) -> syn::Result<T> {
    Err(syn::Error::new_spanned(tokens, message))
}

fn unwrap(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => unwrap(&group.elem),
        Type::Paren(paren) => unwrap(&paren.elem),
        other => other,
    }
}
