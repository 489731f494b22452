//! What a session and its subagents have spent, and the one budget that they share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};

use crate::base::lock;
use crate::model::ModelInfo;
use crate::session::{Entry, Session, Spend};

/// Dollars for one run of myco, however many sessions it opens.
pub struct Budget {
    limit: Option<f64>,
    spent: Mutex<f64>,
}

pub struct Ledger {
    pub budget: Arc<Budget>,
    /// The main agent's, whose log holds the spending of the whole tree.
    session: Arc<Session>,
    by_model: Mutex<BTreeMap<String, Spend>>,
    /// What [`Ledger::take_recent`] has not yet given out.
    unreported: Mutex<Spend>,
}

impl Budget {
    pub fn new(limit: Option<f64>) -> Self {
        Self { limit, spent: Mutex::new(0.0) }
    }

    pub fn is_spent(&self) -> bool {
        self.limit.is_some_and(|limit| *lock(&self.spent) >= limit)
    }

    /// A budget cannot hold for a model whose price is unknown.
    pub fn admit(&self, model: &ModelInfo) -> Result<()> {
        ensure!(
            self.limit.is_none() || model.price.is_some() || model.states_cost,
            "--max-budget-usd needs the price of {id}. Add it to ~/.myco/config.toml, in dollars per million \
             tokens:\n\n[models.{id:?}]\ninput_price = 3.0\noutput_price = 15.0",
            id = model.id
        );
        Ok(())
    }
}

impl Ledger {
    pub fn new(session: Arc<Session>, budget: Arc<Budget>) -> Self {
        Self { budget, session, by_model: Mutex::default(), unreported: Mutex::default() }
    }

    pub fn by_model(&self) -> BTreeMap<String, Spend> {
        lock(&self.by_model).clone()
    }

    pub fn total(&self) -> Spend {
        let mut total = Spend::default();
        for spend in lock(&self.by_model).values() {
            total += *spend;
        }
        total
    }

    /// What was spent since this was last asked.
    pub fn take_recent(&self) -> Spend {
        std::mem::take(&mut lock(&self.unreported))
    }

    pub(super) fn charge(&self, model: &str, spend: Spend) {
        *lock(&self.budget.spent) += spend.dollars.unwrap_or(0.0);
        *lock(&self.unreported) += spend;
        let entry = Entry::Spend { model: model.into(), spend };
        self.restore(&entry);
        self.session.append(&entry);
    }

    /// Counts an entry of the log. What earlier runs spent is no part of this run's budget.
    pub(super) fn restore(&self, entry: &Entry) {
        if let Entry::Spend { model, spend } = entry {
            *lock(&self.by_model).entry(model.clone()).or_default() += *spend;
        }
    }
}
