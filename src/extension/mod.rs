//! Skills, commands and agents that users write in Markdown.
