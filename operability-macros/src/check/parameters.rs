//! The state that a check's parameters ask for.

use quote::ToTokens;
use syn::{FnArg, Signature, Type};

use crate::errors::Errors;

/// The `T` of each `&T`.
pub(super) fn state_types<'a>(signature: &'a Signature, errors: &mut Errors) -> Vec<&'a Type> {
    signature
        .inputs
        .iter()
        .filter_map(|input| errors.keep(state_type(input)))
        .collect()
}

fn state_type(input: &FnArg) -> syn::Result<&Type> {
    let ty = match input {
        FnArg::Typed(parameter) => unwrap(&parameter.ty),
        FnArg::Receiver(receiver) => {
            return refuse(
                receiver,
                "a health check can't take `self`; write a free function that takes `&T`, and call `ops.provide(T)`",
            );
        }
    };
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
