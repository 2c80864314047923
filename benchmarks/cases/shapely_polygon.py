"""shapely/shapely 2280: constructing many small polygons."""

import shapely

TRIANGLES = [[(0, 0), (width, 0), (0, 3)] for width in range(1, 121)]


def time_triangles():
    return len([shapely.Polygon(corners) for corners in TRIANGLES])
