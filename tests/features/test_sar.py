import numpy as np
from skimage import data
from sklearn.linear_model import Ridge

from cbir.features.sar import NEIGHBOURS, NOISE_VARIANCE, TILES, autoregression, sar
from cbir.images.picture import Picture


def test_each_tile_agrees_with_ridge_regression():
    grey = data.camera()[100:171, 200:293].astype(np.float32)
    sums = [np.roll(grey, step, (0, 1)) + np.roll(grey, -step, (0, 1)) for step in NEIGHBOURS]
    terms = np.dstack([*sums, grey])[1:-1, 1:-1].astype(float)
    rows, columns = (np.arange(1, TILES) * side // TILES for side in terms.shape[:2])
    tiles = [tile for band in np.vsplit(terms, rows) for tile in np.hsplit(band, columns)]

    for tile, model in zip(tiles, autoregression(grey), strict=True):
        coefficients, deviation = model[:-1], np.exp(model[-1])
        neighbours, pixels = tile[..., :4].reshape(-1, 4), tile[..., 4].ravel()
        model = Ridge(NOISE_VARIANCE * len(pixels)).fit(neighbours, pixels)
        noise = NOISE_VARIANCE * (1 + model.coef_ @ model.coef_)
        np.testing.assert_allclose(coefficients, model.coef_, atol=1e-4)
        residual = np.var(pixels - model.predict(neighbours))
        np.testing.assert_allclose(deviation**2, residual + noise, rtol=1e-4)


def test_a_pixel_in_horizontal_stripes_is_the_mean_of_its_left_and_right():
    rows = np.random.default_rng(0).integers(0, 256, (128, 1, 1), dtype=np.uint8)
    coefficients = sar(Picture(np.tile(rows, (1, 128, 3))))[:4]
    np.testing.assert_allclose(coefficients, [0.5, 0, 0, 0], atol=0.01)
