//! The tokens of RASM.

use logos::Logos;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(utf8 = false)]
#[logos(skip br"[ \t\x0c]+")]
#[logos(skip(br"//[^\r\n]*", allow_greedy = true))]
pub enum Token {
    #[regex(br"[\r\n]")]
    EndOfLine,
    #[regex(br"[A-Za-z_][A-Za-z0-9_.]*\??")]
    Word,
    #[regex(br"`([^`\\\r\n]|\\[^\r\n])*`")]
    QuotedName,
    #[regex(br"~[0-9]+")]
    Copy,
    #[regex(br"\$[A-Za-z0-9_.]+")]
    Register,
    #[regex(br"#[A-Za-z0-9_.]+")]
    #[regex(br"#`([^`\\\r\n]|\\[^\r\n])*`")]
    Entry,
    #[regex(br"\.[A-Za-z0-9_.]+")]
    Label,
    #[regex(br"[+-]?[0-9]([0-9A-Za-z_.]|[eE][+-])*")]
    #[regex(br"[+-]inf")]
    Number,
    #[regex(br#""([^"\\\r\n]|\\[^\r\n])*""#)]
    String,
    #[regex(br"'([^'\\\r\n]|\\[^\r\n])*'")]
    Character,
    #[regex(br"[(),:=@\[\]]")]
    Punctuation,
    /// What starts no token.
    Stray,
}
