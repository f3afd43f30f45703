//! `#[health_check]`.

mod parameters;
mod settings;

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Path, ReturnType, Type};

use crate::function::Function;
use crate::options::Options;
use settings::Settings;

pub(crate) fn expand(options: TokenStream, item: &TokenStream) -> TokenStream {
    let registration =
        validate(options, item.clone()).unwrap_or_else(syn::Error::into_compile_error);
    quote!(#item #registration)
}

fn validate(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let function = Function::from_item(item, "#[health_check]")?;
    let mut options = Options::parse(options, settings::OPTIONS)?;
    let settings = Settings::read(&mut options);
    function.require_plain_async("a health check", &mut options.errors);
    let state = parameters::state_types(&function.signature, &mut options.errors);
    options.errors.finish()?;
    Ok(register(&function, &settings, &state))
}

/// The runtime crate's path, moved to the user's tokens so that a type error points at those.
fn at(krate: &Path, span: Span) -> TokenStream {
    let relocate = |mut token: proc_macro2::TokenTree| {
        token.set_span(token.span().located_at(span));
        token
    };
    quote!(#krate).into_iter().map(relocate).collect()
}

fn register(function: &Function, settings: &Settings, state: &[&Type]) -> TokenStream {
    let Settings {
        krate,
        kind,
        component,
        measurement,
        calls,
        process_local,
    } = settings;
    let name = &function.signature.ident;
    let provided = Ident::new("provided", Span::mixed_site());

    let needs = state.iter().map(|ty| {
        if *process_local {
            quote!(#krate::__private::local_need::<#ty>())
        } else {
            quote!(#krate::__private::need::<#ty>())
        }
    });
    let arguments = state.iter().map(|_| quote!(#provided.take()?));

    let returned = match &function.signature.output {
        ReturnType::Default => name.span(),
        ReturnType::Type(_, ty) => ty.span(),
    };
    let output = Ident::new("output", Span::mixed_site().located_at(returned));
    let convert = quote!(|#output| #krate::__private::outcomes(#output));
    let run_path = at(krate, name.span());
    let run = quote_spanned! {Span::call_site().located_at(name.span())=>
        #run_path::__private::run_on_any_thread(#name(#(#arguments),*), #convert)
    };
    let binding = if state.is_empty() {
        quote!(_)
    } else {
        quote!(mut #provided)
    };
    let place = quote_spanned!(name.span()=> (::core::file!(), ::core::line!()));

    quote! {
        #krate::__register! {
            || #krate::__private::linked_check(
                #krate::__private::Kind::#kind,
                (#component, #measurement),
                #place,
                #name,
                [#(#needs),*],
                |#binding| #run,
            )
            #(#calls)*
        }
    }
}
