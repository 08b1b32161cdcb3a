"""Servers and stores that a test owns."""

from contextlib import closing, contextmanager

import httpx
import numpy as np

from app.server import serving_in_background
from app.settings import Settings
from dwellwise import Client
from harness.servers import KEY
from services.backup.restore import find, restore
from services.backup.take import back_up
from services.platform.storage.store import Store


def place(data_dir, database_url=None, **more):
    return Settings(data_dir=data_dir, database_url=database_url, api_key=KEY, port=0, **more)


@contextmanager
def serving(settings):
    with serving_in_background(settings) as url, Client(url, KEY) as client:
        client.url = url
        yield client


@contextmanager
def opened(settings):
    store = Store(settings.location())
    with closing(store.db):
        yield store


def quietly(_):
    pass


def take(settings, folder, tell=quietly, **options):
    with opened(settings) as store:
        return back_up(store, folder, tell, **options)


def bring_back(path, settings, **options):
    with opened(settings) as store:
        return restore(find(path), store, quietly, **options)


def raw(url):
    headers = {"Authorization": f"Bearer {KEY}"}
    return httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60)


def pixels_for(question):
    return np.random.default_rng(question.id).integers(0, 256, question.shape, np.uint8)


def answer_batch(session):
    for question in (questions := session.questions().questions):
        session.answer(question, pixels_for(question))
    return questions
