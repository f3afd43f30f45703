//! `#[operability::main]`.

use std::time::Duration;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::{FnArg, Path, Type, Visibility, parse_quote};

use crate::errors::Errors;
use crate::function::{Function, has_word};
use crate::options::{Options, duration_tokens};
use crate::rules;

const OPTIONS: &[&str] = &[
    "shutdown_delay",
    "drain_timeout",
    "grace_period",
    "stall_timeout",
    "wedge_timeout",
    "hang_timeout",
    "max_connection_age",
    "flavor",
    "worker_threads",
    "crate",
];

pub(crate) fn expand(options: TokenStream, item: &TokenStream) -> TokenStream {
    match Function::from_item(item.clone(), "#[operability::main]") {
        Ok(function) => wrap(options, &function).unwrap_or_else(|error| stand_in(&function, error)),
        Err(error) => {
            let error = error.into_compile_error();
            quote!(#item #error)
        }
    }
}

/// Keeps a `main` that rustc accepts, and the body where an editor can still see it.
fn stand_in(function: &Function, error: syn::Error) -> TokenStream {
    let (visibility, name) = (&function.visibility, &function.signature.ident);
    let inner = Function {
        attributes: Vec::new(),
        visibility: Visibility::Inherited,
        signature: function.signature.clone(),
        body: function.body.clone(),
    }
    .as_async();
    let error = error.into_compile_error();
    quote!(#error #visibility fn #name() { #[allow(dead_code)] #inner })
}

fn wrap(options: TokenStream, function: &Function) -> syn::Result<TokenStream> {
    let mut options = Options::parse(options, OPTIONS);
    // The path is written once, so that a wrong one is one error.
    let (path, krate) = (options.crate_path(), parse_quote!(__operability));
    let budget = budget(&mut options, &krate);
    let runtime = runtime(&mut options, &krate);

    let Function {
        attributes,
        visibility,
        signature,
        body,
    } = function;
    function.require_plain_async("`main`", &mut options.errors);
    let parameter = parameter(function, &mut options.errors);
    refuse_second_runtime(function, &mut options.errors);
    options.errors.finish()?;

    let (name, output) = (&signature.ident, &signature.output);
    let callee = if let Some(ty) = parameter {
        quote!(#krate::__private::with_instance::<#ty, _>(#name))
    } else {
        quote!(#krate::__private::without_instance(#name))
    };
    let value = Ident::new("__output", Span::mixed_site());
    Ok(quote! {
        #(#attributes)*
        #visibility fn #name() #output {
            use #path as #krate;

            #signature #body

            #krate::__private::main(
                #krate::__builder!() #budget,
                #runtime,
                #callee,
                |#value| #krate::__private::Output(#value)
                    .failure(#krate::__private::Returned::new(#value).failure()),
                |#value| #krate::__private::Output(#value).terminate(),
            )
        }
    })
}

/// The type of the one parameter. Whether it is the instance is left to rustc, which sees aliases.
fn parameter<'a>(function: &'a Function, errors: &mut Errors) -> Option<&'a Type> {
    let mut parameter = None;
    for (index, input) in function.signature.inputs.iter().enumerate() {
        match input {
            FnArg::Typed(typed)
                if index == 0 && !matches!(*typed.ty, Type::Reference(_)) && !has_word(&typed.ty, "impl") =>
            {
                parameter = Some(&*typed.ty);
            }
            _ => errors.at(
                input,
                "`main` takes the instance or nothing; write `ops: Operability` as its only parameter",
            ),
        }
    }
    parameter
}

fn refuse_second_runtime(function: &Function, errors: &mut Errors) {
    for attribute in &function.attributes {
        let path = attribute.path();
        if has_word(path, "tokio") && has_word(path, "main") {
            errors.at(attribute, "`#[operability::main]` starts the runtime; remove `#[tokio::main]`, and move its options there");
        }
    }
}

fn budget(options: &mut Options, krate: &Path) -> TokenStream {
    let mut calls = TokenStream::new();
    let mut call = |name: &str, duration| {
        let (method, value) = (format_ident!("{name}"), duration_tokens(krate, duration));
        calls.extend(quote!(.#method(#value)));
    };

    // The last one written takes the blame, which is the grace period if it is there.
    let mut blamed = None;
    let values = rules::BUDGET.map(|(name, default)| match options.duration(name) {
        Some(written) => {
            call(name, written.value);
            blamed = Some(written.span);
            Some(written.value)
        }
        None if options.mentions(name) => None,
        None => Some(Duration::from_secs(default)),
    });
    if let ([Some(delay), Some(drain), Some(grace)], Some(span)) = (values, blamed)
        && let Some(message) = rules::budget_problem([delay, drain, grace])
    {
        options.errors.push(syn::Error::new(span, message));
    }
    for name in [
        "stall_timeout",
        "wedge_timeout",
        "hang_timeout",
        "max_connection_age",
    ] {
        if let Some(duration) = options.positive_duration(name) {
            call(name, duration);
        }
    }
    calls
}

fn runtime(options: &mut Options, krate: &Path) -> TokenStream {
    let flavor = options.choice("flavor", &["multi_thread", "current_thread"]);
    let workers = options.count("worker_threads");
    if flavor == Some("current_thread") {
        if let Some(name) = options.name("worker_threads").filter(|_| workers.is_some()) {
            options.errors.at(
                name,
                "the `current_thread` flavor has no worker threads; remove one of the two options",
            );
        }
        return quote!(&mut #krate::__private::Runtime::new_current_thread());
    }
    let workers = workers
        .map(proc_macro2::Literal::u32_unsuffixed)
        .into_iter();
    quote!(&mut #krate::__private::Runtime::new_multi_thread() #(.worker_threads(#workers))*)
}
