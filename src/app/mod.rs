//! Wires everything into one conversation.
