use breaker_runtime::circuit_breaker;
use futures_core::stream::{BoxStream, Stream};
use std::{fmt, io};

fn events<T>() -> BoxStream<'static, T> { unimplemented!() }

#[circuit_breaker(timeout = "1s")]
async fn without_the_option() -> impl Stream<Item = io::Result<u8>> { events() }

type Events = BoxStream<'static, io::Result<u8>>;

#[circuit_breaker(timeout = "1s", fallback = events)]
fn aliased_without_the_option() -> Events { events() }

#[circuit_breaker(stream = true)]
async fn no_stream() -> io::Result<u8> { Ok(1) }

#[circuit_breaker(stream = true)]
fn plain_items() -> BoxStream<'static, u8> { events() }

#[circuit_breaker(stream = true)]
fn foreign_error() -> BoxStream<'static, Result<u8, fmt::Error>> { events() }

#[circuit_breaker(stream = true, timeout = "1s")]
async fn foreign_item_error() -> io::Result<BoxStream<'static, Result<u8, fmt::Error>>> { Ok(events()) }

#[circuit_breaker(stream = true, ignore = |_| true)]
async fn two_errors() -> io::Result<BoxStream<'static, Result<u8, String>>> { Ok(events()) }

#[circuit_breaker(stream = true)]
async fn named_type() -> io::Result<Box<Events>> { Ok(Box::new(events())) }

#[circuit_breaker(stream = true)]
fn plain_opaque_items() -> impl Stream<Item = u8> { events() }

type Opened = io::Result<Events>;

#[circuit_breaker(stream = true)]
fn hidden_result() -> Opened { Ok(events()) }

fn main() {}
