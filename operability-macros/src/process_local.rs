//! `#[derive(ProcessLocal)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Data, DeriveInput, Field, parse_quote};

use crate::options::Options;

pub(crate) fn expand(item: TokenStream) -> syn::Result<TokenStream> {
    let mut input: DeriveInput = syn::parse2(item)?;
    let mut container = options(&input.attrs, &["crate", "trust"]);
    let krate = container.crate_path();
    if let Some(name) = container.name("trust") {
        container
            .errors
            .at(name, "`trust` vouches for one field; move it to that field");
    }
    let mut errors = container.errors;
    // A mistake here may have been meant to vouch for the fields.
    let check_fields = errors.is_empty();

    let fields: Vec<&Field> = match &input.data {
        Data::Struct(data) => data.fields.iter().collect(),
        Data::Enum(data) => data
            .variants
            .iter()
            .flat_map(|variant| &variant.fields)
            .collect(),
        Data::Union(data) => data.fields.named.iter().collect(),
    };
    let checked = fields
        .iter()
        .filter(|field| errors.keep(trusted(field)) == Some(false) && check_fields);
    let types: Vec<_> = checked.map(|field| &field.ty).collect();

    for parameter in input.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(#krate::ProcessLocal));
    }
    let name = &input.ident;
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    // The impl stands whatever its fields are, so a bad field is one error here and none at the checks.
    let errors = errors.finish().err().map(syn::Error::into_compile_error);
    Ok(quote! {
        #errors
        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        impl #impl_generics #krate::ProcessLocal for #name #type_generics #where_clause {
            fn __fields() {
                #(#krate::__private::local_field::<#types>();)*
            }
        }
    })
}

fn trusted(field: &Field) -> syn::Result<bool> {
    let mut options = options(&field.attrs, &["trust"]);
    let trusted = options.flag("trust");
    options.errors.finish().map(|()| trusted)
}

fn options(attributes: &[Attribute], known: &[&str]) -> Options {
    let ours = attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("process_local"));
    let lists = ours
        .clone()
        .filter_map(|attribute| Some(&attribute.meta.require_list().ok()?.tokens));
    let mut options = Options::parse(quote!(#(#lists),*), known);
    for attribute in ours.filter(|attribute| attribute.meta.require_list().is_err()) {
        options.errors.at(
            attribute,
            "`process_local` needs an option; to vouch for a field, write `#[process_local(trust)]` on it",
        );
    }
    options
}
