//! A page of metrics in Prometheus's text format, made anew for each scrape.

use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

type Labels = [(&'static str, String); 1];

pub(crate) struct Page(Registry);

impl Page {
    pub fn new(prefix: &str) -> Page {
        Page(Registry::with_prefix(prefix))
    }

    pub fn gauge(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (Labels, u64)>) {
        let family = Family::<Labels, Gauge>::default();
        series.into_iter().for_each(|(labels, value)| _ = family.get_or_create(&labels).set(value.cast_signed()));
        self.0.register(name, help, family);
    }

    pub fn counter(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (Labels, f64)>) {
        let family = Family::<Labels, Counter<f64, AtomicU64>>::default();
        series.into_iter().for_each(|(labels, value)| _ = family.get_or_create(&labels).inc_by(value));
        self.0.register(name, help, family);
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.0).map(|()| text).unwrap_or_default()
    }
}
