"""Forecasts."""

from fastapi import APIRouter

router = APIRouter(tags=["forecasts"])
