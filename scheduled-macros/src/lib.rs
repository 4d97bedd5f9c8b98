//! The `#[scheduled]` attribute. Depend on `scheduled-runtime`, which re-exports it.

mod attr;
mod expand;
mod valid;

use proc_macro::TokenStream;
use quote::quote;

#[allow(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro_attribute]
pub fn scheduled(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let item = proc_macro2::TokenStream::from(item);
    let Ok(mut function) = syn::parse2::<syn::ItemFn>(item.clone()) else {
        let message = "`#[scheduled]` goes on a function with a body";
        let error = syn::Error::new(proc_macro2::Span::call_site(), message).into_compile_error();
        return quote!(#error #item).into();
    };
    let registration = attr::take_all(arguments.into(), &mut function)
        .and_then(|attributes| {
            valid::signature(&function.sig)?;
            valid::attributes(&attributes)?;
            Ok(expand::registration(&function, &attributes))
        })
        .unwrap_or_else(syn::Error::into_compile_error);
    // The function stays even on error, so that its callers add no errors of their own.
    quote!(#function #registration).into()
}
