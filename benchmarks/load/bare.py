"""A FastAPI route with a constant response, as the baseline for leaderboard reads."""

from fastapi import FastAPI

app = FastAPI()


@app.get("/")
async def get_constant_response():
    return {"ok": True}
