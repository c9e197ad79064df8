"""What serving is compared with: FastAPI doing nothing, and Surprise's SVD behind FastAPI."""

import heapq

from fastapi import FastAPI

constant = FastAPI()


@constant.get("/healthz")
async def answer():
    return {"status": "ok"}


def surprise_svd():
    from benchmarks.peers import fit_surprise
    from benchmarks.public import load

    public = load("ml-1m")
    model, _ = fit_surprise("SVD", public, public.ratings)
    rated = public.ratings.groupby("user").item.agg(set).to_dict()
    app = FastAPI()

    @app.get("/users/{user}/top")
    async def top(user: int):
        scored = (
            (model.predict(user, i).est, i) for i in range(public.shape[1]) if i not in rated[user]
        )
        return [{"item": item, "rating": rating} for rating, item in heapq.nlargest(10, scored)]

    return app
