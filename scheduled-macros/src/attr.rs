//! Reads the arguments of each `#[scheduled]` on a function.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use scheduled_cron::keys::{Key, Kind, Value};
use syn::{
    Error, Expr, ExprLit, ItemFn, Lit, LitStr, Meta, Path, Result, Token, meta::ParseNestedMeta,
    parse::Parser, spanned::Spanned,
};

pub struct Attribute {
    pub span: Span,
    pub arguments: Vec<Argument>,
    pub name: Option<LitStr>,
    pub runtime: Option<Path>,
}

pub struct Argument {
    pub key: Key,
    pub key_span: Span,
    pub given: Given,
    pub value_span: Span,
}

pub enum Given {
    Literal(Value),
    /// A constant expression, whose value only the compiler knows.
    Constant(Expr),
}

impl Given {
    pub fn text(&self) -> String {
        match self {
            Self::Literal(value) => value.to_string(),
            Self::Constant(expression) => format!("`{}`", expression.to_token_stream()),
        }
    }
}

/// Parses the attribute being expanded, and takes those stacked below it off the function.
pub fn take_all(first: TokenStream, function: &mut ItemFn) -> Result<Vec<Attribute>> {
    let is_ours = |attribute: &mut syn::Attribute| {
        attribute.path().segments.last().is_some_and(|last| last.ident == "scheduled")
    };
    let stacked: Vec<_> = function.attrs.extract_if(.., is_ours).collect();
    let mut attributes = vec![parse(first, Span::call_site())?];
    for attribute in stacked {
        let arguments = match &attribute.meta {
            Meta::Path(_) => TokenStream::new(),
            other => other.require_list()?.tokens.clone(),
        };
        attributes.push(parse(arguments, attribute.path().span())?);
    }
    Ok(attributes)
}

fn parse(arguments: TokenStream, span: Span) -> Result<Attribute> {
    if let Some(proc_macro2::TokenTree::Literal(literal)) = arguments.clone().into_iter().next() {
        return Err(Error::new(
            literal.span(),
            format!("a value needs its key, as in {}", Key::Cron.usage()),
        ));
    }
    let mut attribute = Attribute { span, arguments: Vec::new(), name: None, runtime: None };
    syn::meta::parser(|meta| attribute.add(&meta)).parse2(arguments)?;
    Ok(attribute)
}

impl Attribute {
    fn add(&mut self, meta: &ParseNestedMeta) -> Result<()> {
        let name = meta.path.to_token_stream().to_string();
        let key_span = meta.path.span();
        let repeated = match name.as_str() {
            "name" => self.name.replace(meta.value()?.parse()?).is_some(),
            "crate" => self.runtime.replace(runtime_path(meta)?).is_some(),
            _ => {
                let key = name.trim_start_matches("r#").parse();
                let key =
                    key.map_err(|_| Error::new(key_span, Key::explain_unknown(&name, &["name", "crate"])))?;
                self.arguments.push(argument(key, key_span, meta)?);
                false
            }
        };
        if repeated {
            return Err(Error::new(key_span, format!("`{name}` is given twice; keep one")));
        }
        Ok(())
    }
}

fn runtime_path(meta: &ParseNestedMeta) -> Result<Path> {
    let value = meta.value()?;
    if value.peek(LitStr) { value.parse::<LitStr>()?.parse() } else { value.parse() }
}

fn argument(key: Key, key_span: Span, meta: &ParseNestedMeta) -> Result<Argument> {
    if !meta.input.peek(Token![=]) {
        return match key.kind() {
            Kind::Flag => {
                Ok(Argument { key, key_span, given: Given::Literal(Value::Flag(true)), value_span: key_span })
            }
            _ => Err(Error::new(key_span, format!("{key} needs a value, as in {}", key.usage()))),
        };
    }
    let mut expression: Expr = meta.value()?.parse()?;
    // A value that came through `macro_rules!` is wrapped in an invisible group.
    while let Expr::Group(group) = expression {
        expression = *group.expr;
    }
    let value_span = expression.span();
    let literal = match &expression {
        Expr::Lit(ExprLit { lit, .. }) => Some(lit),
        _ => None,
    };
    let given = match (key.kind(), literal) {
        (Kind::Text, Some(Lit::Str(text))) => Given::Literal(text.value().into()),
        (Kind::Flag, Some(Lit::Bool(flag))) => Given::Literal(Value::Flag(flag.value)),
        (Kind::Number, Some(Lit::Int(number)))
            if number.suffix().is_empty() || number.suffix().starts_with(['u', 'i']) =>
        {
            Given::Literal(Value::Number(number.base10_parse()?))
        }
        (Kind::Number, None) => Given::Constant(expression),
        _ => return Err(Error::new_spanned(expression, key.explain_kind())),
    };
    Ok(Argument { key, key_span, given, value_span })
}
