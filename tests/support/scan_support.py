"""Scans and depth frames as scanners and cameras write them."""

import json
from dataclasses import replace

import cv2
import numpy as np
import trimesh
from PIL import Image
from scipy.spatial import KDTree

from canthus.app.synthetic.sensors import before_camera
from canthus.gallery.describe.scans import face_model, scan_templates
from canthus.gallery.records import Scan, new_id
from canthus.models.shape.depth_camera import Intrinsics, photograph
from canthus.models.shape.meshes import Mesh, best_similarity
from canthus.models.shape.scan_alignment import frontal_surface

LENS = Intrinsics(380.0, 380.0, 159.5, 119.5)
WALL_MM = 1400


def write_scan(mesh, path):
    """Without colour. A point cloud is written with no list of faces."""
    if path.suffix == ".xyz":
        np.savetxt(path, mesh.vertices, "%.7g")
    elif mesh.is_cloud:
        trimesh.PointCloud(mesh.vertices).export(path)
    else:
        trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False).export(path)
    return path


def aligned(kit, number, population=None):
    """A synthetic head's surface, placed by its known vertices, which spares the search."""
    head = kit.head(number, population)
    face = KDTree(kit.neutral - kit.neutral[kit.fiducials[0]]).query(face_model().mean_mm)[1]
    vertices = best_similarity(head.vertices[face], kit.neutral[face])(head.vertices)
    vertices -= vertices[kit.fiducials[0]]
    return frontal_surface(Mesh(vertices, kit.triangles), vertices[kit.fiducials[1:]])


def enrol_surface(store, name, surface):
    scans = [Scan(new_id(), new_id(), surface)]
    return store.add(name, [], scans, scan_templates(scans))


def room(*visitors, seed=0, noise_mm=0.5, lens=LENS):
    """A noisy frame of a wall, and of each (mesh, nose, yaw, shift in mm) in front of it."""
    size = round(2 * lens.cy + 1), round(2 * lens.cx + 1)
    depth, colour = np.full(size, float(WALL_MM)), np.full((*size, 3), 150, np.uint8)
    for mesh, nose, yaw_deg, shift_mm in visitors:
        placed = before_camera(nose, yaw_deg, 0)(mesh.vertices) + shift_mm
        frame = photograph(mesh.with_vertices(placed), lens, *size)
        nearer = (frame.depth_mm > 0) & (frame.depth_mm < depth)
        depth[nearer] = frame.depth_mm[nearer]
        if frame.colour is not None:
            colour[nearer] = frame.colour[nearer]
    # A stereo camera's noise comes in blobs, and grows with the square of the distance.
    noise = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal(size), (0, 0), 1)
    depth += noise / noise.std() * noise_mm * (depth / 600) ** 2
    return depth, colour


def write_depth(depth, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.rint(depth).astype(np.uint16)).save(path, compress_level=1)
    return path


def write_camera(folder, lens=LENS, **more):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "intrinsics.json").write_text(json.dumps(vars(lens) | more))


def bare(mesh):
    return replace(mesh, paint=None, picture=None)
