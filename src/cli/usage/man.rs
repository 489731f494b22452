//! The manual page, myco(1).

use super::{Entry, sections, summary};
use crate::base::VERSION;
use crate::host::tools::manual;

pub fn page() -> String {
    let mut page = format!(".TH MYCO 1 \"\" \"myco {VERSION}\"\n.nh\n.ad l\n");
    page += &format!(".SH NAME\nmyco \\- {}\n", escape(summary()));
    for section in sections() {
        let title = if section.title == "Usage" { "Synopsis" } else { section.title };
        page += &format!(".SH {}\n", title.to_uppercase());
        page.extend(section.entries.iter().map(item));
    }
    let articles = manual::names().collect::<Vec<_>>().join(", ");
    page += ".SH SEE ALSO\nThe whole manual is built in.\n.B myco \\-\\-help ARTICLE\nshows one of these:\n";
    page + &escape(&articles) + ".\n"
}

fn item(entry: &Entry) -> String {
    // `\&` keeps a line that opens with a dot from being taken for a request.
    format!(".TP\n\\fB{}\\fR\n\\&{}\n", escape(entry.term), escape(entry.about))
}

/// Left bare, these would be set as typographer's marks, which a shell does not take.
fn escape(text: &str) -> String {
    text.replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq").replace('~', "\\(ti")
}
