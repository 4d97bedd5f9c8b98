//! The code that registers a function.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use scheduled_cron::keys::{Keys, MAX_DURATION, Value};
use syn::{FnArg, ItemFn, ReturnType, ext::IdentExt, spanned::Spanned};

use crate::attr::{Argument, Attribute, Given};

pub fn registration(function: &ItemFn, attributes: &[Attribute]) -> TokenStream {
    let runtime = attributes.iter().find_map(|attribute| attribute.runtime.as_ref());
    let runtime = runtime.map_or_else(|| quote!(::scheduled_runtime), ToTokens::to_token_stream);
    let ident = function.sig.ident.unraw();
    let name = attributes.iter().find_map(|attribute| attribute.name.as_ref());
    let name = name.map_or_else(|| ident.to_string(), syn::LitStr::value);
    let keys = attributes.iter().map(|attribute| {
        let arguments = attribute.arguments.iter().map(argument);
        quote!(&[#(#arguments),*])
    });
    let bind = bind(function);
    // A macro cannot see that it is inside an `impl`. There this function cannot find itself, and
    // the compiler's error spells out its name.
    let wrapper = format_ident!("scheduled_needs_a_free_function_so_move_{ident}_out_of_its_impl");
    quote! {
        #[allow(dead_code, non_snake_case, deprecated)]
        fn #wrapper() {
            let _ = #wrapper;
            use #runtime::__private as __scheduled;
            __scheduled::submit! {
                __scheduled::Declaration {
                    name: #name,
                    place: ::core::concat!(::core::file!(), ":", ::core::line!()),
                    attributes: &[#(#keys),*],
                    bind: #bind,
                }
            }
        }
    }
}

fn argument(argument: &Argument) -> TokenStream {
    let key = format_ident!("{}", format!("{:?}", argument.key));
    let value = match &argument.given {
        Given::Literal(Value::Text(text)) => quote!(Text(#text)),
        Given::Literal(Value::Number(number)) => quote!(Number(#number)),
        Given::Literal(Value::Flag(flag)) => quote!(Flag(#flag)),
        Given::Constant(expression) => {
            let zero = Keys::read(&[(argument.key, Value::Number(0))], jiff::tz::db());
            let least = i128::from(zero.is_err_and(|error| error.in_value));
            let is_millis = argument.key != argument.key.canonical();
            let most = if is_millis { MAX_DURATION.as_millis() as i128 } else { u32::MAX.into() };
            let message = format!("{} must be from {least} to {most}", argument.key);
            quote_spanned!(expression.span()=> Number({
                #[allow(clippy::unnecessary_cast, clippy::manual_range_contains, unused_parens)]
                const __NUMBER: i128 = {
                    let number = (#expression) as i128;
                    ::core::assert!(#least <= number && number <= #most, #message);
                    number
                };
                __NUMBER
            }))
        }
    };
    quote!((__scheduled::Key::#key, __scheduled::Literal::#value))
}

/// A closure that finds the function's states once, and gives back the handler.
fn bind(function: &ItemFn) -> TokenStream {
    let ident = &function.sig.ident;
    let types = function.sig.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(typed) => Some(&typed.ty),
        FnArg::Receiver(_) => None,
    });
    let parameters: Vec<_> =
        (0..function.sig.inputs.len()).map(|index| format_ident!("__parameter{index}")).collect();
    let lookups = types.map(|ty| quote_spanned!(ty.span()=> __scheduled::parameter::<#ty>));
    // Trait errors about the result then point at the return type.
    let span = match &function.sig.output {
        ReturnType::Type(_, ty) => ty.span(),
        ReturnType::Default => ident.span(),
    };
    let wrap = if function.sig.asyncness.is_some() {
        quote_spanned!(span=> from_async_fn)
    } else {
        quote_spanned!(span=> from_fn)
    };
    let call = quote!(#ident(#(#parameters(&__context)),*));
    let context = quote!(__context);
    let handler = quote_spanned!(span=> __scheduled::Handler::#wrap(move |#context| #call));
    quote! {
        |__states| {
            #(let #parameters = #lookups(__states)?;)*
            ::core::result::Result::Ok(#handler)
        }
    }
}
